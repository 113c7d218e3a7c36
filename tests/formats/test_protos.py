import copy
import pickle
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pool

from gpugraph.formats import protos
from tests.formats import generate_schema
from tests.formats.support import GOLDEN
from tests.golden.formats.contents import schema_facts


def test_schema_has_every_field_and_enum_value_of_tensorflow():
    recorded = set((GOLDEN / "schema.txt").read_text().splitlines())
    classes = (getattr(protos, name, None) for name in {fact.split(".")[0] for fact in recorded})
    ours = schema_facts(cls.DESCRIPTOR for cls in classes if isinstance(cls, type))
    assert recorded - ours == set()


def test_the_generated_files_are_current():
    """If not, run `python -m tests.formats.generate_schema`."""
    is_current = generate_schema.STUB.read_text(encoding="utf-8") == generate_schema.stub()
    assert is_current


def test_schema_stays_out_of_the_default_pool():
    assert protos.GraphDef.DESCRIPTOR.full_name == "tensorflow.GraphDef"
    assert protos.GraphDef.DESCRIPTOR.file.pool is not descriptor_pool.Default()


def test_enums_read_as_in_generated_modules():
    assert protos.DT_FLOAT == protos.DataType.Value("DT_FLOAT") == 1
    assert (protos.OptimizerOptions.L0, protos.SaverDef.V2, protos.RunOptions.FULL_TRACE) == (-1, 2, 3)
    with pytest.raises(AttributeError, match="NoSuchMessage"):
        _ = protos.NoSuchMessage


def test_messages_copy_and_unpickle_in_a_new_process():
    messages = [protos.ConfigProto(device_count={"GPU": 0}), protos.Summary.Value(tag="loss", simple_value=0.5)]
    assert copy.deepcopy(messages) == messages
    echo = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    echoed = subprocess.check_output([sys.executable, "-c", echo], input=pickle.dumps(messages), cwd=GOLDEN.parents[2])
    assert pickle.loads(echoed) == messages
