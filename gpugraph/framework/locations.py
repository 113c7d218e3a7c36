"""Says in an error message where the program built a node."""


def located(message: str, built_at: tuple[str, int], node: str = "", op_type: str = "", place: str = "") -> str:
    """`message`, and below it the file and line that built a node, which is named if `node` is given.

    `place` follows the name, as in "on /device:GPU:0".
    """
    file, line = built_at
    subject = f"node '{node}' ({op_type}) {place}".rstrip() + ", " if node else ""
    return f"{message}\n  {subject}built at {file}:{line}"
