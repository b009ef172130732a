# The targets that install feederd and build its packages. The Makefile includes this file.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALL_PROGRAM ?= install
ROOT = $(DESTDIR)$(PREFIX)
DIST = build/dist
# Rewrites the paths in a unit or config file to where this installation puts things.
RELOCATE = sed 's|/usr/bin/|$(PREFIX)/bin/|; s|/etc/feederd|$(SYSCONFDIR)/feederd|'

.PHONY: install install-programs install-parquet install-service deb wheel

install: install-programs install-parquet install-service ## install under PREFIX (/usr/local), and DESTDIR

install-programs: all
	install -d $(ROOT)/bin
	$(INSTALL_PROGRAM) -m 755 $(BUILD)/bin/feederd $(BUILD)/bin/feederctl $(ROOT)/bin

# Newer Arrows keep each kind of object store in a library that the module loads from beside libarrow.
ARROW_STORES = $(wildcard $(patsubst %,$(PYARROW)/libarrow_%.so.*,s3 gcs azure))

# The Arrow libraries that the module was built against go with it, unless they are the system's.
install-parquet: $(if $(PARQUET_MODULE),$(BUILD)/obj/parquet.so)
ifdef PARQUET_MODULE
	$(INSTALL_PROGRAM) -D -m 644 $< $(ROOT)/lib/feederd/parquet.so
endif
ifneq ($(ARROW_FILES),)
	install -m 644 $(ARROW_FILES) $(ARROW_STORES) $(ROOT)/lib/feederd
	install -D -m 644 -t $(ROOT)/share/doc/feederd-parquet $$(find $(PYARROW)-*.dist-info -name 'LICENSE*' -o -name 'NOTICE*')
endif

# The module is linked again for installing, so that it finds Arrow in its own folder.
$(BUILD)/obj/parquet.so: $(PARQUET_OBJECTS)
	@$(CXX) -shared $^ $(LDFLAGS) $(if $(ARROW_FILES),$(ARROW_FILES) -Wl$(comma)-rpath$(comma)'$$ORIGIN',$(ARROW_LIBRARIES)) -o $@

# The man pages take their lists of commands and config keys from the programs' --help.
$(BUILD)/man/%: docs/man/% all
	@mkdir -p $(@D)
	@$(BUILD)/bin/feederctl --help | sed 's/-/\\-/g' >$@.usage
	@$(BUILD)/bin/feederd --help | sed -n "/^Keys of 'server'/,\$$p" >$@.keys
	@sed -e 's/@VERSION@/$(VERSION)/' -e '/@KEYS@/{r $@.keys' -e 'd}' -e '/@FEEDERCTL_HELP@/{r $@.usage' -e 'd}' $< >$@

install-service: all $(patsubst docs/%,$(BUILD)/%,$(wildcard docs/man/*))
	$(INSTALL_PROGRAM) -D -m 644 $(BUILD)/lib/libfeeder.so.0 $(ROOT)/lib/libfeeder.so.0
	ln -sf libfeeder.so.0 $(ROOT)/lib/libfeeder.so
	install -m 644 $(BUILD)/lib/libfeeder.a $(ROOT)/lib
	install -D -m 644 -t $(ROOT)/lib/pkgconfig $(BUILD)/lib/pkgconfig/feeder.pc
	install -D -m 644 -t $(ROOT)/include include/feeder.h
	$(foreach page,$(filter $(BUILD)/man/%,$^),install -D -m 644 -t $(ROOT)/share/man/man$(subst .,,$(suffix $(page))) $(page) &&) true
	install -D -m 644 -t $(ROOT)/share/doc/feederd README.md LICENSE
	install -D -m 644 -t $(ROOT)/share/doc/feederd/docs $(wildcard docs/*.md docs/*.svg)
	install -D -m 644 -t $(ROOT)/share/doc/feederd/docs/examples $(wildcard docs/examples/*.*)
	install -D -m 644 -t $(ROOT)/share/doc/feederd/conf $(wildcard conf/*.yaml)
	install -D -m 644 -t $(ROOT)/share/doc/feederd/conf/monitoring $(wildcard conf/monitoring/*)
	install -D -m 644 -t $(ROOT)/share/doc/feederd/systemd systemd/home-data.conf
	install -D -m 644 systemd/feederd.sysusers $(ROOT)/lib/sysusers.d/feederd.conf
	install -D -m 644 -t $(DESTDIR)$(UNITDIR) systemd/feederd.socket
	$(RELOCATE) systemd/feederd.service | install -m 644 /dev/stdin $(DESTDIR)$(UNITDIR)/feederd.service
	install -d $(DESTDIR)$(SYSCONFDIR)/feederd/authorized_keys
	test -e $(DESTDIR)$(SYSCONFDIR)/feederd/feederd.yaml || \
		$(RELOCATE) conf/feederd.yaml | install -m 644 /dev/stdin $(DESTDIR)$(SYSCONFDIR)/feederd/feederd.yaml

deb: setup ## build the packages feederd and feederd-parquet, in build/dist
	$(call need,dpkg-dev)
	rm -rf build/deb
	$(MAKE) -s PREFIX=/usr INSTALL_PROGRAM='install -s' DESTDIR=build/deb/feederd UNITDIR=/lib/systemd/system \
		install-programs install-service
	$(MAKE) -s PREFIX=/usr INSTALL_PROGRAM='install -s' DESTDIR=build/deb/feederd-parquet install-parquet
	sh src/packaging/deb.sh $(VERSION) build/deb $(DIST)

MANYLINUX = $(abspath build/manylinux)

# conda-forge's compilers and libraries, for glibc 2.28. It has libsystemd without its headers, so
# those come from the system. libiconv's header goes, as it would hide the iconv of glibc.
$(MANYLINUX)/ready: src/packaging/manylinux.txt
	rm -rf $(@D) build/wheel-manylinux
	micromamba create -y -q -p $(@D) -c conda-forge --file $<
	rm $(@D)/include/iconv.h
	ln -s /usr/include/systemd $(@D)/include/systemd
	printf 'Name: libsystemd\nDescription: systemd\nVersion: 0\nLibs: -l:libsystemd.so.0\n' >$(@D)/lib/pkgconfig/libsystemd.pc
	@touch $@

HAS_MANYLINUX := $(and $(shell command -v micromamba),$(filter x86_64,$(shell uname -m)))

wheel: setup $(if $(HAS_MANYLINUX),$(MANYLINUX)/ready) ## build a wheel that carries the programs and their libraries, in build/dist
	$(if $(HAS_MANYLINUX),,@echo 'This wheel will need the glibc of this machine. With micromamba, on x86-64, it needs only 2.28.')
	rm -f $(DIST)/*.whl
	FEEDERD_TOOLCHAIN=$(if $(HAS_MANYLINUX),$(MANYLINUX)) $(VENV)/bin/pip wheel -q --no-deps --wheel-dir $(DIST) .
	@ls $(DIST)/feederd-$(VERSION)-*.whl
