#!/bin/sh
# Turns installed trees into Debian packages.
# usage: deb.sh VERSION TREES OUT
# TREES has a folder of installed files for each package, and OUT gets the .deb files.
set -eu
version=$1
trees=$2
out=$3
here=$(dirname "$0")
umask 022

# usage: package NAME
# Standard input has the rest of the control file. There, @LIBRARIES@ stands for the packages of the
# shared libraries that the programs need.
package() {
    tree=$trees/$1
    mkdir -p "$tree/DEBIAN" "$trees/debian" "$out"
    touch "$trees/debian/control" # dpkg-shlibdeps runs only beside one
    libraries=$(cd "$trees" && find "$1" -type f \( -path '*/bin/*' -o -name '*.so*' \) -print0 |
        xargs -0 dpkg-shlibdeps -O --warnings=0 --ignore-missing-info -l"$1/usr/lib/feederd" 2>/dev/null)
    {
        echo "Package: $1"
        echo "Version: $version"
        echo "Architecture: $(dpkg --print-architecture)"
        echo "Maintainer: The feederd authors"
        echo "Section: science"
        echo "Priority: optional"
        echo "Installed-Size: $(du -sk "$tree" | cut -f1)"
        sed "s/@LIBRARIES@/${libraries#shlibs:Depends=}/"
    } >"$tree/DEBIAN/control"
    dpkg-deb --root-owner-group -z3 --build "$tree" "$out"
}

main=$trees/feederd
(cd src/python && find feederd -name '*.py' -o -name py.typed) | while read -r file; do
    install -D -m 644 "src/python/$file" "$main/usr/lib/python3/dist-packages/$file"
done
install -D -m 755 -t "$main/DEBIAN" "$here/postinst" "$here/prerm" "$here/postrm"
echo /etc/feederd/feederd.yaml >"$main/DEBIAN/conffiles"
echo 'activate-noawait ldconfig' >"$main/DEBIAN/triggers"
find "$main/usr/share/man" -type f -exec gzip -9n {} +

package feederd <<END
Depends: @LIBRARIES@, passwd
Recommends: feederd-parquet, python3-msgpack, python3-numpy, python3-zmq
Description: daemon that serves exact, shuffled training batches
 It indexes training data once, and serves shuffled, padded and negative-sampled
 batches to any number of trainers. This has the daemon, feederctl, and the C
 and Python clients.
END

package feederd-parquet <<END
Depends: @LIBRARIES@, ca-certificates, feederd (= $version)
Description: Parquet and object storage module for feederd
 It lets feederd read Parquet and Arrow files, and data in object stores such
 as S3, through Apache Arrow.
END
