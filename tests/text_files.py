"""Writing small text inputs, and having them split as large ones are."""

SMALL_BLOCKS = {"PARNMF_TRANSFER_LIMIT": 100}  # bytes, so that every rank and thread gets some


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
