ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
RUN pip install --no-cache-dir --no-deps gunicorn==27.0.1 coverage==7.18.1
WORKDIR /app
COPY . .
USER nobody
CMD ["gunicorn", "--bind=0.0.0.0:8000", "--no-control-socket", "--preload", "--workers=2", "serve:app"]
