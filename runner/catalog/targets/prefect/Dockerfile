ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
RUN useradd --create-home prefect
USER prefect
# The last would send a notification to any URL that a request has stored.
ENV PREFECT_SERVER_ANALYTICS_ENABLED=false PREFECT_UI_ENABLED=false \
    PREFECT_API_SERVICES_FLOW_RUN_NOTIFICATIONS_ENABLED=false
RUN prefect server database upgrade -y
CMD ["uvicorn", "--factory", "prefect.server.api.server:create_app", "--host=0.0.0.0", "--port=4200"]
