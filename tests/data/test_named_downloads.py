"""Downloads, from a server on this machine only."""

import gzip
import http.server
import io
import pickle
import socket
import stat
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.named import benchmarks, download, names, open_named, zinc
from gt_jax.errors import InputError
from gt_jax.schema import Features, Schema

MUTAG = {
    "MUTAG/MUTAG_A.txt": "1, 2\n2, 1\n",
    "MUTAG/MUTAG_graph_indicator.txt": "1\n1\n2\n",
    "MUTAG/MUTAG_graph_labels.txt": "1\n-1\n",
}


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `server.files`, and acts out `server.faults`, one for each request."""

    def do_GET(self):
        server, asked = self.server, self.headers["Range"]
        server.ranges.append(asked)
        fault = server.faults.pop(0) if server.faults else None
        data = server.files.get(self.path.rpartition("/")[2])
        if data is None or fault == "busy":
            return self.send_error(404 if data is None else 503)
        version = f'"{hash(data)}"'
        start = int(asked[6:-1]) if asked and self.headers["If-Range"] == version else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", version)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/zip")
        self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        if fault != "cut unannounced":
            self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        self.wfile.write(data[start : start + 50] if "cut" in str(fault) else data[start:])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.faults, server.ranges = {"MUTAG.zip": zipped(MUTAG)}, [], []
    for module in (benchmarks, zinc):
        for name in [name for name in vars(module) if name.endswith("_URL")]:
            file = getattr(module, name).rpartition("/")[2]
            monkeypatch.setattr(module, name, f"http://127.0.0.1:{server.server_port}/{file}")
    connect = socket.create_connection

    def connect_locally(address, *arguments):
        assert address == server.server_address
        return connect(address, *arguments)

    monkeypatch.setattr(socket, "create_connection", connect_locally)
    monkeypatch.setattr(download, "RETRY_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("GT_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GT_JAX_DATA", str(tmp_path / "data"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def mutag_labels(**limits):
    return open_named("mutag", DataConfig(limits=Limits(**limits))).content.graph_columns["label"]


def test_an_unknown_name_is_not_an_error():
    assert open_named("assay", DataConfig()) is None
    assert len({name.lower() for name in names()}) == len(names())


def test_runs_that_share_a_cache_download_once(server):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: mutag_labels(), range(4))) == [["1", "-1"]] * 4
    assert server.ranges == [None]


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["cut"] * 4, [None, "bytes=50-", "bytes=100-", "bytes=150-", "bytes=200-"]),
        (["busy", "busy"], [None] * 3),
        (["cut unannounced"], [None] * 2),
    ],
)
def test_a_broken_transfer_goes_on(server, faults, ranges):
    server.faults = list(faults)
    assert mutag_labels() == ["1", "-1"]
    assert server.ranges == ranges


@pytest.mark.parametrize("labels", [["1", "-1"], ["3", "4"]], ids=["same file", "changed file"])
def test_the_next_run_resumes(server, labels):
    server.faults = ["cut", "busy", "busy"]
    with pytest.raises(InputError, match="503"):
        mutag_labels()
    if labels != ["1", "-1"]:
        server.files["MUTAG.zip"] = zipped(MUTAG | {"MUTAG/MUTAG_graph_labels.txt": "3\n4\n"})
    assert mutag_labels() == labels
    assert server.ranges[-1] == "bytes=50-"


@pytest.mark.parametrize("place", ["cache/downloads", "data"])
def test_offline_the_message_says_which_file_to_put_where(server, tmp_path, place):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"as MUTAG\.zip in the folder that GT_JAX_DATA") as error:
        mutag_labels()
    assert str(tmp_path / "cache/downloads/MUTAG.zip") in str(error.value)
    (tmp_path / place).mkdir(exist_ok=True)
    (tmp_path / place / "MUTAG.zip").write_bytes(zipped(MUTAG))
    assert mutag_labels() == ["1", "-1"]


def test_hopeless_answers_are_not_retried(server):
    with pytest.raises(InputError, match="404"):
        open_named("NCI1", DataConfig())
    server.faults = ["page"]
    with pytest.raises(InputError, match="web page"):
        mutag_labels()
    with pytest.raises(InputError, match="max_unpacked_bytes"):
        mutag_labels(max_unpacked_bytes=100)
    assert len(server.ranges) == 3


@pytest.mark.parametrize("kind", ["parent", "backslash", "absolute", "link"])
def test_unsafe_archives_leave_nothing_behind(server, tmp_path, kind):
    link = zipfile.ZipInfo("MUTAG/escaped")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    entries = {"parent": "../../escaped", "backslash": "..\\escaped", "link": link}
    server.files["MUTAG.zip"] = zipped(MUTAG | {entries.get(kind, f"{tmp_path}/escaped"): "x"})
    with pytest.raises(InputError, match="not safe to unpack"):
        mutag_labels()
    assert not [*tmp_path.rglob("*escaped"), *tmp_path.rglob("*.txt")]


def test_oversized_and_damaged_archives(server, tmp_path):
    path = tmp_path / "data/MUTAG.zip"
    path.parent.mkdir()
    path.write_bytes(zipped(MUTAG))
    with pytest.raises(InputError, match="unpacks to more than"):
        mutag_labels(max_unpacked_bytes=10)
    path.write_bytes(zipped(MUTAG).replace(b"1\n-1\n", b"1\n-2\n"))
    with pytest.raises(InputError, match="damaged"):
        mutag_labels()
    assert not (tmp_path / "cache/datasets/MUTAG").exists() and not server.ranges


def test_ogb(server):
    files = {
        "raw/num-node-list": "2\n",
        "raw/num-edge-list": "1\n",
        "raw/edge": "0,1\n",
        "raw/node-feat": "5,0,4,5,3,0,2,0,0\n" * 2,
        "raw/edge-feat": "0,0,0\n",
        "raw/graph-label": "1,\n",
        "mapping/mol": "PCBA-1,PCBA-2,smiles,mol_id\n1,,CC,7\n",
        "split/scaffold/train": "0\n",
    }
    packed = {f"pcba/{name}.csv.gz": gzip.compress(text.encode()) for name, text in files.items()}
    server.files["pcba.zip"] = zipped(packed)
    source = open_named("ogbg-molpcba", DataConfig())
    assert source.metric == "average_precision" and source.content.targets == ("PCBA-1", "PCBA-2")
    assert source.content.molecules and source.content.smiles == ["CC"]


def test_moleculenet(server):
    server.files["tox21.csv.gz"] = gzip.compress(b"NR-AR,SR-p53,mol_id,smiles\n0,1,T1,CC\n")
    source = open_named("tox21", DataConfig())
    assert source.defaults["targets"] == ("NR-AR", "SR-p53")
    assert source.defaults["split"] == "scaffold" and source.content.is_file()


def test_pcqm4mv2(server):
    rows = {"train": [0, 3], "valid": [1], "test-dev": [2], "test-challenge": [4]}
    split = pickle.dumps({name: np.array(values) for name, values in rows.items()})
    files = {"pcqm4m-v2/raw/data.csv.gz": "table", "pcqm4m-v2/split_dict.pt": split}
    server.files["pcqm4m-v2.zip"] = zipped(files)
    source = open_named("pcqm4mv2", DataConfig())
    assert source.content.read_text() == "table"
    assert [rows.tolist() for rows in source.splits.values()] == [[0, 3], [1], [2]]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_zinc_picks_its_subset(server, library):
    array = pytest.importorskip(library).asarray
    molecules = [
        {
            "atom_type": array(np.array([index, 1, 2], np.int8)),
            "bond_type": array(np.array([[0, 2, 0], [2, 0, 1], [0, 1, 0]], np.int8)),
            "logP_SA_cycle_normalized": array(np.array([index / 4], np.float32)),
        }
        for index in range(4)
    ]
    pickles = {f"molecules/{n}.pickle": pickle.dumps(molecules) for n in ("train", "val", "test")}
    server.files["molecules.zip?dl=1"] = zipped(pickles)
    server.files |= {"train.index": b"3,0\r\n", "val.index": b"1\n", "test.index": b"2\n"}
    records = open_named("zinc-12k", DataConfig()).content
    assert records.graph_columns["y"].tolist() == [0.75, 0, 0.25, 0.5]
    assert records.graphs.nodes[::3, 0].tolist() == [3, 0, 1, 2]
    assert records.graphs.edges[:4, 0].tolist() == [2, 2, 1, 1]
    assert [rows.tolist() for rows in records.splits.values()] == [[0, 1], [2], [3]]
    assert records.schema == Schema(Features((28,)), Features((4,)))


@pytest.mark.parametrize(
    ("name", "sizes"), [("zinc-12k", [10_000, 1000, 1000]), ("ogbg-molbace", [1210, 151, 152])]
)
def test_a_local_folder_is_used(real_data, server, monkeypatch, name, sizes):
    monkeypatch.setenv("GT_JAX_DATA", str(real_data))
    splits = open_named(name, DataConfig()).content.splits
    assert [len(rows) for rows in splits.values()] == sizes and not server.ranges
