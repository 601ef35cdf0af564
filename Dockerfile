FROM python:3.11-slim-trixie AS build
WORKDIR /source
RUN python -m venv /opt/hazegrid
COPY constraints.txt ./
# PyPI's torch brings gigabytes of CUDA. To go without, name an index of CPU builds here.
ARG TORCH_INDEX_URL
RUN /opt/hazegrid/bin/pip install --no-cache-dir --constraint constraints.txt \
    ${TORCH_INDEX_URL:+--extra-index-url "$TORCH_INDEX_URL"} torch
COPY pyproject.toml ./
# An empty package first, so that a change of the code does not fetch the libraries again.
# pyhdf has no wheel for Linux on Arm.
RUN mkdir -p app/hazegrid examples migrations && touch README.md \
    && /opt/hazegrid/bin/pip install --no-cache-dir --prefer-binary --constraint constraints.txt \
    ".[cluster$([ "$(uname -m)" = aarch64 ] || echo ,hdf4)]"
COPY . .
RUN /opt/hazegrid/bin/pip install --no-cache-dir --no-deps --force-reinstall .

FROM python:3.11-slim-trixie
# rasterio's wheel needs the system's libexpat.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home hazegrid \
    && install -d -o hazegrid -g hazegrid /data /models_store
COPY --from=build /opt/hazegrid /opt/hazegrid
ENV PATH=/opt/hazegrid/bin:$PATH HAZEGRID_HOME=/data HAZEGRID_MODELS_STORE=/models_store
USER 10001
WORKDIR /data
# Numba reads only a cache that it can write, so this goes to the user's home. On another kind of
# processor Numba passes over it, and compiles again.
RUN hazegrid compile
VOLUME ["/data", "/models_store"]
EXPOSE 8000
# Docker may set http_proxy, and a proxy cannot reach the container's loopback.
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", \
    "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["hazegrid"]
CMD ["serve", "--host", "0.0.0.0"]
