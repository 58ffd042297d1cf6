ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
# The program does not serve its schema, which is a string in its Go source.
WORKDIR /tmp
RUN apt-get update \
    && apt-get install -y --no-install-recommends 'prometheus-alertmanager=0.25.0-*' \
    && apt-get download 'golang-github-prometheus-alertmanager-dev=0.25.0-*' \
    && dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/embedded_spec.go' \
        | tr -d '\n' | cut -d '`' -f 2 > /schema.json \
    && rm -rf /var/lib/apt/lists *.deb
COPY alertmanager.yml /etc/prometheus/
USER prometheus
CMD ["prometheus-alertmanager", "--config.file=/etc/prometheus/alertmanager.yml", \
     "--storage.path=/tmp/alertmanager", "--cluster.listen-address="]
