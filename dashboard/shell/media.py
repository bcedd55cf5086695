"""Access by study for downloads and images, which Streamlit serves to all sessions by URL."""

from collections import OrderedDict

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

MEDIA_PREFIX = "/media/"

_MAX_RECORDED_FILES = 20_000


class MediaAccess:
    """Records which studies were hidden from the sessions to which each media URL was sent.

    A file holds nothing of those studies, so a viewer who lacks no other study may fetch it.
    """

    def __init__(self) -> None:
        self._hidden_by_path: OrderedDict[str, set[frozenset[str]]] = OrderedDict()

    def record_message(self, payload: bytes, hidden_studies: frozenset[str]) -> None:
        """Record the media URLs in a message to a browser.

        Only URL fields are read, since a user can make any text appear in a query's result.

        Args:
            payload: A serialised `ForwardMsg`.
            hidden_studies: The studies that the receiving viewer may not see.
        """
        if MEDIA_PREFIX.encode() not in payload:
            return
        message = ForwardMsg.FromString(payload)
        element = message.delta.new_element
        urls = [image.url for image in element.imgs.imgs]
        urls += [element.download_button.url, message.backend_operation_response.deferred_file.url]
        for url in urls:
            if url.startswith(MEDIA_PREFIX):
                self._hidden_by_path.setdefault(url, set()).add(hidden_studies)
                self._hidden_by_path.move_to_end(url)
        while len(self._hidden_by_path) > _MAX_RECORDED_FILES:
            self._hidden_by_path.popitem(last=False)

    def is_allowed(self, path: str, hidden_studies: frozenset[str]) -> bool:
        """Return whether a viewer may fetch a file. An unrecorded one needs access to every study.

        Args:
            path: The path of the file's URL.
            hidden_studies: The studies that the viewer may not see now.
        """
        recorded = self._hidden_by_path.get(path, {frozenset()})
        return any(hidden_studies <= absent_studies for absent_studies in recorded)
