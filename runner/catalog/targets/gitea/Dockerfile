ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm} AS package
# Debian has no Gitea, so it comes from conda-forge. Only its one program is kept.
RUN pip install --no-cache-dir py-rattler==0.30.0
RUN python -c "import asyncio, rattler; \
records = asyncio.run(rattler.solve(['conda-forge'], ['gitea ==1.25.4'], \
    virtual_packages=rattler.VirtualPackage.detect())); \
gitea = [record for record in records if record.name.normalized == 'gitea']; \
asyncio.run(rattler.install(gitea, '/opt/gitea', show_progress=False))"

FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
RUN apt-get update \
    && apt-get install -y --no-install-recommends 'git=1:2.39.5-*' \
    && rm -rf /var/lib/apt/lists \
    && useradd --create-home git
COPY --from=package /opt/gitea/bin/gitea /usr/local/bin/
ENV GITEA_WORK_DIR=/home/git
COPY --chown=git app.ini /home/git/app.ini
USER git
WORKDIR /home/git
RUN gitea -c /home/git/app.ini migrate \
    && for user in wafp text; do \
        gitea -c /home/git/app.ini admin user create --username $user --email $user@example.invalid \
            --random-password --must-change-password=false || exit; \
    done
CMD ["gitea", "-c", "/home/git/app.ini", "web"]
