from tests.ingest.conftest import archive, new_archive

__all__ = ["archive", "new_archive"]
