# One image for the driver, the scheduler and the workers. From the root of the repository:
#   docker build -f cluster/kubernetes/Dockerfile -t REGISTRY/ridgemc:TAG .
FROM python:3.12-slim
COPY pyproject.toml README.md /source/
COPY pipeline /source/pipeline
COPY workflows /source/workflows
RUN pip install --no-cache-dir "/source[s3]" && useradd --create-home --uid 1000 ridgemc
# Dask's own threshold makes glibc map each temporary array anew, page by page.
ENV MALLOC_TRIM_THRESHOLD_=134217728 MALLOC_MMAP_THRESHOLD_=33554432
USER 1000
WORKDIR /home/ridgemc
