ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
# `cargo-web` is Debian's current Rust. With --locked, the release's own lock file pins every crate.
RUN apt-get update \
    && apt-get install -y --no-install-recommends cargo-web gcc libc6-dev \
    && cargo install --locked --root /usr/local openapi-fuzzer --version 0.2.0 \
    && apt-get purge -y --auto-remove cargo-web gcc libc6-dev \
    && rm -rf /root/.cargo /var/lib/apt/lists
WORKDIR /app
