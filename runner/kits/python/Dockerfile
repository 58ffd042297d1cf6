ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
# wafp_probes.py builds on SlipCover's insides, so a new version needs its tests run again.
# The tools for 3.11 serve the later versions of Python too.
RUN for tools in 3.9:7.10.7 3.10:7.10.7 3.11:7.18.1; do \
        pip install --no-cache-dir --no-deps --only-binary :all: --python-version ${tools%:*} \
            --target /kit/python${tools%:*} slipcover==1.1.0 coverage==${tools#*:} || exit; \
    done
COPY sitecustomize.py /kit/site/
COPY wafp_probes.py translate.py /kit/
RUN chmod -R a+rX /kit
