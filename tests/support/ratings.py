"""Writing interactions files, and the config keys that serve them."""

HEADER = "user,item,rating,timestamp\n"


def write_ratings(path, rows):
    path.write_text(HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def write_published(path, lines):
    """Lines of (user, item, negatives), in NCF's layout."""
    rows = ([f"({user},{item})", *map(str, negatives)] for user, item, negatives in lines)
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def keys_for(path, **keys):
    return {"kind": "interactions", "path": str(path)} | keys


def write_case(path, rows, files, keys):
    """The keys of a model.random_case."""
    paths = {
        kind.replace("rows", "path"): write_ratings(path.with_suffix(f".{kind}"), own)
        for kind, own in files.items()
    }
    return keys_for(write_ratings(path, rows), **keys, **paths)
