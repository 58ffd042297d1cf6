ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
COPY fuzz.py /app/
