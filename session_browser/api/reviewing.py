"""The window's writes while reviewing. Each leaves the view's review up to date, ahead of the change feed."""

from collections.abc import Callable, Collection

from session_browser.api.engine import Engine
from session_browser.api.views import SessionView
from session_browser.domain.annotations import Comment
from session_browser.store import feed, review
from session_browser.store.edits import EditInfo

Comments = Collection[tuple[int, Comment]]


class Reviewing:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def mark(self, view: SessionView, edits: Collection[EditInfo], reviewed: bool) -> None:
        await self._write(view, lambda: review.mark(view.session.id, edits, reviewed))

    async def put_comments(self, view: SessionView, comments: Comments) -> None:
        await self._write(view, lambda: review.put_comments(view.session.id, comments))

    async def delete_comments(self, view: SessionView, comments: Comments) -> None:
        await self._write(view, lambda: review.delete_comments(view.session.id, comments))

    async def refresh(self, view: SessionView) -> None:
        view.review = await self._engine.read(lambda: review.of(view.session.id, view.summaries))

    async def _write(self, view: SessionView, change: Callable[[], None]) -> None:
        def job() -> review.Review:
            change()
            feed.announce(view.session.uid)
            return review.of(view.session.id, view.summaries)

        view.review = await self._engine.write(job)
