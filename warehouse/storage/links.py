"""Share immutable parts between studies through hard links, so that they are stored once."""

import os
import shutil

from warehouse.common.files import sync_to_disk
from warehouse.storage.manifest import OutputRecord
from warehouse.workspace.layout import Workspace


def link_parts(
    workspace: Workspace,
    source: OutputRecord,
    source_study: str,
    target: OutputRecord,
    target_study: str,
) -> None:
    """Give one output the files of another. A file system without hard links gets copies.

    A file that the source has lost is left out, so the target counts as damaged too.

    Args:
        workspace: The workspace that stores both outputs.
        source: The output whose parts exist. Its batches are not linked.
        source_study: The study that it belongs to.
        target: The output that gets the same parts.
        target_study: The study that it belongs to.
    """
    for part_name in source.parts:
        source_path = source.get_part_path(workspace, source_study, part_name)
        target_path = target.get_part_path(workspace, target_study, part_name)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        target_path.unlink(missing_ok=True)  # An interrupted call can have left it.
        try:
            os.link(source_path, target_path)
        except FileNotFoundError:
            continue
        except OSError:
            shutil.copy2(source_path, target_path)
        sync_to_disk(target_path, *target_path.parents[:3])
