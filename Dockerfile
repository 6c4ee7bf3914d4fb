# One image for the hub, the agent and the hub chart's etcd. No container engine has built it yet.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY configs configs
COPY multikueue multikueue
RUN python -m venv /opt/multikueue \
 && /opt/multikueue/bin/pip install --no-cache-dir --constraint constraints.txt .
# The etcd that the tests run on. It is linked statically, so the one file is enough.
RUN /opt/multikueue/bin/python -I -c "import asyncio, shutil; \
from multikueue.host.binaries import binary; \
shutil.copy(asyncio.run(binary('etcd')), '/opt/multikueue/bin')"

FROM python:3.11-slim
RUN useradd --uid 65532 --user-group --no-create-home multikueue \
 && install --directory --owner multikueue /var/lib/multikueue
COPY --from=build /opt/multikueue /opt/multikueue
ENV PATH=/opt/multikueue/bin:$PATH
USER 65532:65532
ENTRYPOINT ["multikueue"]
