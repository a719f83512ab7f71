"""Run `python write_langchain.py` in this folder, with langchain-openai and langchain-anthropic installed."""

from gateway_upstream import start, write
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.load import dumpd
from langchain_core.messages import HumanMessage, message_to_dict
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.langchain import LangChainTracer
from langchain_openai import ChatOpenAI

url, hello = start(), HumanMessage("Hello there")
gpt = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none")
quick = ChatOpenAI(model="gpt-4o", base_url=url, api_key="none", service_tier="priority")
claude = ChatAnthropic(model="claude-sonnet-4-5", base_url=url, api_key="none")
with get_usage_metadata_callback() as callback:
    messages = [hello, *(model.invoke([hello]) for model in (gpt, quick, claude))]
write("langchain-messages.jsonl", [each.model_dump() for each in messages])
write("langchain-serialized.jsonl", [*map(dumpd, messages), *map(message_to_dict, messages)])
write("langchain-results.jsonl", [model.generate([[hello]] * 2).model_dump() for model in (gpt, claude)])
with get_usage_metadata_callback() as callback:
    gpt.invoke([hello]), gpt.invoke([hello]), claude.invoke([hello])
write("langchain-callback.jsonl", [callback.usage_metadata])

runs = []


class Client:
    """Keeps what would be sent to LangSmith."""

    def create_run(self, **run):
        pass

    def update_run(self, **run):
        run["extra"].pop("runtime", None)
        runs.append({"id": run.pop("run_id")} | run)


chain = RunnableLambda(lambda text: [gpt.invoke(text), claude.invoke(text)])
chain.invoke("Hello there", {"callbacks": [LangChainTracer(client=Client())]})
write("langsmith.jsonl", runs)
