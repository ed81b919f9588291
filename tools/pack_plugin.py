"""Packs a device plugin as a wheel that installs it into `tensorflow-plugins`.

TensorFlow loads what is in that folder when it is imported.
"""

import argparse
import base64
import hashlib
import re
import sysconfig
import zipfile
from pathlib import Path


def record(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="such as target/release/libmy_plugin.so")
    parser.add_argument("--version", default="0.1.0")
    parser.add_argument("--platform", default=sysconfig.get_platform(), help="the wheel's tag")
    parser.add_argument("--out", type=Path, default=Path("dist"), help="the folder to write to")
    args = parser.parse_args()
    name = re.sub(r"\W", "_", args.library.stem.removeprefix("lib")).lower()
    tag = "py3-none-" + re.sub(r"[-.]", "_", args.platform)
    info = f"{name}-{args.version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {args.version}\n"
    files = {
        f"tensorflow-plugins/{args.library.name}": args.library.read_bytes(),
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    records = "".join(record(path, data) for path, data in files.items()) + f"{info}/RECORD,,\n"
    args.out.mkdir(parents=True, exist_ok=True)
    wheel = args.out / f"{name}-{args.version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in (files | {f"{info}/RECORD": records.encode()}).items():
            archive.writestr(path, data)
    print(wheel)


if __name__ == "__main__":
    main()
