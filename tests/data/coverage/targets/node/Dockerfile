ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
RUN apt-get update && apt-get install -y --no-install-recommends nodejs && rm -rf /var/lib/apt/lists
WORKDIR /app
COPY . .
USER nobody
CMD ["node", "serve.js"]
