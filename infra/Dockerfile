# The platform's worker. This image has not been built or run by the project's tests.
#   rm -rf dist && python -m build --wheel && docker build -f infra/Dockerfile -t brp-worker .
#   docker run --stop-timeout 60 -v /etc/brp:/etc/brp:ro \
#     -e BRP_ENV=prod -e AWS_REGION -e PREFECT_API_URL -e PREFECT_API_KEY brp-worker
# The mounted folder has the mappings, and any other file that the settings name.
FROM python:3.11-slim

RUN --mount=type=bind,target=/given \
    pip install --no-cache-dir -c /given/constraints.txt "$(echo /given/dist/*.whl)[categorisation,ticks]" \
    && useradd --create-home brp
USER brp
WORKDIR /home/brp

ENV DO_NOT_TRACK=1 PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false PYTHONUNBUFFERED=1
CMD ["brp", "worker"]
