FROM python:3.11.13-slim-bookworm
COPY ./tools/walker/walk.py /tool/
# As older tools do. The run's own schema must take the place of these.
COPY ./tools/walker/walk.py /specifications/guarded-openapi.json
WORKDIR /tool
USER nobody
ENTRYPOINT ["python3", "-u"]
CMD ["walk.py"]
