ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
COPY depot.py /app/
CMD ["python", "-u", "/app/depot.py"]
