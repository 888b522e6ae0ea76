from private_names import reaches

OWNER = "class Box:\n    _lid = 1\n    def peek(self, other):\n        return other._lid\n"
USER = """
class Crate(Box):
    def peek(self, box):
        self._lid, box.__class__
        box._lid
        getattr(box, "_lid", None)
"""


def test_the_check_finds_a_reach_into_another_folder(tmp_path):
    for folder, text in {"owner": OWNER, "user": USER}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "code.py").write_text(text)
    user = tmp_path / "user" / "code.py"
    assert [line.partition(": ")[0] for line in reaches(tmp_path)] == [f"{user}:5", f"{user}:6"]
