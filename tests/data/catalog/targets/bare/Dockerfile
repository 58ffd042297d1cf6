ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
COPY notes.py openapi.json /app/
CMD ["python", "-u", "/app/notes.py"]
