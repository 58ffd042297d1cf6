ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
ENV PYTHONUNBUFFERED=1 PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/home/kinto/database
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists /var/lib/postgresql/15
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
COPY kinto.ini version.json prepare_kinto.py serve_kinto.py ./
RUN useradd --create-home kinto
USER kinto
# The database is filled here, so that each run begins with the same one and with no work done.
RUN initdb --username=postgres --encoding=UTF8 --auth=trust \
    && echo 'host all all samenet trust' >> $PGDATA/pg_hba.conf \
    && printf '%s\n' "listen_addresses = '*'" "unix_socket_directories = ''" \
        'fsync = off' "timezone = 'UTC'" >> $PGDATA/postgresql.conf \
    && pg_ctl --wait start \
    && PGHOST=localhost kinto migrate --ini kinto.ini \
    && PGHOST=localhost python prepare_kinto.py \
    && pg_ctl --wait stop
CMD ["python", "/app/serve_kinto.py"]
