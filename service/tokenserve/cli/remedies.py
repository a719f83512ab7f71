"""What the command line advises, where the advice for Python callers would not do."""

from tokenserve import errors

REMEDIES: errors.Remedies = {
    errors.WrongEncoding: "save it as UTF-8, or name its encoding with --charset",
    errors.BinaryFile: "if it is text, name its encoding with --charset, such as utf-16-le or utf-8",
    errors.MissingCorpusField: "name the right one with --field",
    errors.NoChatTemplate: "give the model a chat_template in --config",
    errors.NoPublicVocabulary: "use `tokenserve count` or `tokenserve estimate`",
    errors.UnknownModel: "--vocabulary takes a name from `tokenserve models`, a path, hf:ORG/REPO or ollama:NAME",
    errors.UnlistedModel: "a new one needs an entry under [prices] in --config",
}
