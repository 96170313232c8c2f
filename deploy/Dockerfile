FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/evomesh UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
# Dependencies first, so that a change to the code keeps their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim-bookworm
# libseccomp is for the grader's sandbox, and wget for health checks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libseccomp2 wget \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 evomesh \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home evomesh \
    && install -d -o 10001 -g 10001 /var/lib/evomesh /cache
# It includes nats-server, with which meta_sag checks new rules.
COPY --from=build /opt/evomesh /opt/evomesh
ENV PATH=/opt/evomesh/bin:$PATH HOME=/tmp XDG_CACHE_HOME=/cache PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/evomesh
# A new volume takes the owner of the folder that it covers, so each needs its folder here.
RUN services=$(python -c 'from evomesh.identities import SERVICES; print(*SERVICES)') \
    && mkdir broker jetstream memory postgres redis secrets snapshots \
    && ln -s secrets/gateway/token token \
    && for holder in model dashboard postgres $services; do mkdir "secrets/$holder"; done
CMD ["evomesh", "--help"]
