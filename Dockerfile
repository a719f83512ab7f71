# Any Debian-based image with Python 3.11 or later on the PATH as python3.
ARG BASE=python:3.12-slim-bookworm
# What the image holds, and serves unless it is told otherwise: names, or hf:ORG/REPO[@REVISION].
ARG VOCABULARIES="o200k_base cl100k_base gpt2 bert-base-uncased t5-small smollm2"

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
RUN python3 -m venv /opt/tokenserve
WORKDIR /source
COPY pyproject.toml setup.py constraints.txt README.md LICENSE ./
COPY service service
COPY vocabularies vocabularies
RUN /opt/tokenserve/bin/pip install --no-cache-dir --constraint constraints.txt '.[all]'

ARG VOCABULARIES
ENV HF_HOME=/opt/vocabularies/hub TOKENSERVE_CACHE_DIR=/opt/vocabularies/tokenserve
# For gated vocabularies: docker build --secret id=hf_token,env=HF_TOKEN
RUN --mount=type=secret,id=hf_token mkdir -p /opt/vocabularies \
    && if [ -n "${VOCABULARIES}" ]; then \
        HF_TOKEN_PATH=/run/secrets/hf_token /opt/tokenserve/bin/tokenserve fetch ${VOCABULARIES}; \
    fi \
    && chmod -R a+rX /opt/vocabularies

FROM ${BASE}
COPY --from=build /opt/tokenserve /opt/tokenserve
COPY --from=build /opt/vocabularies /opt/vocabularies
COPY --chmod=644 deploy/healthcheck.py /opt/tokenserve/healthcheck.py
ARG VOCABULARIES
# TOKENSERVE_VOCABULARY is not set here, because it would outrank the vocabularies of a mounted config file.
ENV PATH=/opt/tokenserve/bin:${PATH} \
    HF_HOME=/opt/vocabularies/hub \
    TOKENSERVE_CACHE_DIR=/opt/vocabularies/tokenserve \
    TOKENSERVE_PREINSTALLED="${VOCABULARIES}" \
    TOKENSERVE_ADDRESS_FILE=/dev/shm/tokenserve-address \
    TOKENSERVE_HOST=0.0.0.0 \
    TOKENSERVE_OFFLINE=true
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s \
    CMD ["python3", "-I", "-S", "/opt/tokenserve/healthcheck.py"]
ENTRYPOINT ["tokenserve"]
CMD ["serve"]
