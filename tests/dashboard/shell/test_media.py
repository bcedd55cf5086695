"""A download or an image is served only to viewers who may see all that it could contain."""

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dashboard.shell.media import MediaAccess


def test_a_file_needs_the_access_of_the_session_that_received_its_url():
    access, image, text = MediaAccess(), ForwardMsg(), ForwardMsg()
    image.delta.new_element.imgs.imgs.add(url="/media/cell.png")
    text.delta.new_element.markdown.body = "/media/other.csv"
    for message in (image, text):
        access.record_message(message.SerializeToString(), frozenset({"trial"}))
    assert access.is_allowed("/media/cell.png", frozenset({"trial"}))
    assert not access.is_allowed("/media/cell.png", frozenset({"trial", "cells"}))
    assert not access.is_allowed("/media/other.csv", frozenset({"trial"}))
    assert access.is_allowed("/media/other.csv", frozenset())
