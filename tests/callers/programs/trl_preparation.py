from tempfile import TemporaryDirectory

from datasets import Dataset
from transformers import AutoConfig, AutoModelForCausalLM
from trl import SFTConfig, SFTTrainer

from tests.callers.samples import CHATS, TEXTS

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"

# No step is trained, so one layer of random weights will do. The trainer loads the tokenizer itself.
model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(NAME, num_hidden_layers=1))


def prepared(columns, **options):
    with TemporaryDirectory() as folder:
        config = SFTConfig(folder, use_cpu=True, bf16=False, report_to="none", **options)
        trainer = SFTTrainer(model, config, train_dataset=Dataset.from_dict(columns))
    return dict(trainer.data_collator(list(trainer.train_dataset)))


results = {
    "chats": prepared({"messages": CHATS}),
    "assistant only": prepared({"messages": CHATS}, assistant_only_loss=True, dataset_num_proc=2),
    "completions": prepared({"prompt": TEXTS[::2], "completion": TEXTS[1::2]}),
    "texts": prepared({"text": TEXTS}, max_length=64),
}
results["the masks matter"] = not results["chats"]["labels"].equal(results["assistant only"]["labels"])
