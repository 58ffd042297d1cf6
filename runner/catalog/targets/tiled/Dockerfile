ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
RUN useradd --create-home tiled
USER tiled
WORKDIR /home/tiled
RUN mkdir data && tiled catalog init sqlite:///catalog.db
CMD ["tiled", "serve", "catalog", "catalog.db", "--write=data", "--write=duckdb:///tables.db", \
     "--api-key=wafpapikey", "--host=0.0.0.0", "--port=8000"]
