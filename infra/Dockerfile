# The platform's worker. This image has not been built or run by the project's tests.
#   docker build -f infra/Dockerfile -t brp-worker .
#   docker run --stop-timeout 60 -e BRP_ENV=prod -e AWS_REGION -e PREFECT_API_URL -e PREFECT_API_KEY brp-worker
FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[categorisation,ticks]' && rm -rf /src && useradd --create-home brp
USER brp
WORKDIR /home/brp

ENV DO_NOT_TRACK=1 PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false PYTHONUNBUFFERED=1
CMD ["brp", "worker"]
