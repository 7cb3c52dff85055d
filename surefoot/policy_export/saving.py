"""Writing a policy's self-describing file."""

from pathlib import Path

from surefoot.errors import InputError
from surefoot.policy_export.policy import Policy


def save_policy(policy: Policy, path: Path, overwrite: bool = False) -> None:
    """Writes the file only once its bytes have loaded and reproduced the policy's samples."""
    data = policy.to_bytes()
    Policy.from_bytes(data)
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or pass --force.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(path)  # a full disk never leaves half a policy
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another.") from None
