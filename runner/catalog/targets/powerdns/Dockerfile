ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        'pdns-server=4.7.3-*' 'pdns-backend-sqlite3=4.7.3-*' sqlite3 \
    && rm -rf /var/lib/apt/lists
COPY pdns.conf /etc/powerdns/pdns.conf
RUN install -d -o pdns /data
USER pdns
RUN sqlite3 /data/pdns.db < /usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql
CMD ["pdns_server"]
