from tests.revert.conftest import project

__all__ = ["project"]
