ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
# The schema is among the package's documents, which a slim image would leave out.
RUN apt-get update \
    && apt-get install -y --no-install-recommends 'etcd-server=3.4.23-*' \
        -o 'DPkg::Options::=--path-include=/usr/share/doc/etcd-server/*' \
    && rm -rf /var/lib/apt/lists \
    && zcat /usr/share/doc/etcd-server/dev-guide/apispec/swagger/rpc.swagger.json.gz > /schema.json
USER etcd
CMD ["etcd", "--data-dir=/tmp/etcd", "--logger=zap", \
     "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://127.0.0.1:2379"]
