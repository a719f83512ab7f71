import random

from hypothesis import given
from hypothesis import strategies as st
from tokenserve.serving.grpc.translation import model_and_text
from tokenserve.serving.grpc.v1.tokenizer_pb2 import CountRequest

from tests.mutations import mutated_bytes

texts = st.text(max_size=9) | st.sampled_from([127, 128, 129, 16_383, 16_384]).map("a".__mul__)


@given(model=texts, text=texts, seed=st.integers())
def test_the_short_way_to_read_a_message_agrees_with_protobuf(model, text, seed):
    sound, chance = CountRequest(model=model, text=text).SerializeToString(), random.Random(seed)
    assert (model_and_text(sound) is not None) == (len(model.encode()) < 128 and 0 < len(text.encode()) < 16_384)
    for data in (sound, *(mutated_bytes(sound, chance) for _ in range(20))):
        if (fields := model_and_text(data)) is not None:
            assert fields == {field.name: value for field, value in CountRequest.FromString(data).ListFields()}
