FROM python:3.15-slim-trixie AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends binutils \
    && rm -r /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/separatrix \
    UV_LINK_MODE=copy \
    UV_NO_CACHE=1 \
    UV_PYTHON_DOWNLOADS=never
# --build-arg EXTRA=cluster adds Dask.
ARG EXTRA=""
WORKDIR /source
# Libraries first, so that a change to the code reuses their layer.
COPY pyproject.toml uv.lock ./
COPY deploy/slim.sh ./
RUN uv sync --frozen --no-dev --no-install-project ${EXTRA:+"--extra=$EXTRA"} \
    && sh slim.sh /opt/separatrix
COPY README.md LICENSE ./
COPY core core
COPY service service
RUN uv sync --frozen --no-dev --no-editable ${EXTRA:+"--extra=$EXTRA"}

FROM python:3.15-slim-trixie
RUN useradd --uid 10001 --no-log-init --no-create-home --home-dir /tmp separatrix \
    && install --directory --owner separatrix --group separatrix /models
COPY --from=build /opt/separatrix /opt/separatrix
ENV PATH=/opt/separatrix/bin:$PATH \
    SEPARATRIX_HOST=0.0.0.0 \
    SEPARATRIX_PORT=8000 \
    SEPARATRIX_STORE=/models
USER 10001
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/health/ready' % os.environ['SEPARATRIX_PORT'])"]
ENTRYPOINT ["separatrix"]
CMD ["serve"]
