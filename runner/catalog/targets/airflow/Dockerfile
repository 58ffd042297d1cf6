ARG WAFP_BASE_IMAGE
FROM ${WAFP_BASE_IMAGE:-python:3.11.13-slim-bookworm}
ENV PYTHONUNBUFFERED=1
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
RUN useradd --create-home airflow
USER airflow
ENV AIRFLOW__API__AUTH_BACKENDS=airflow.api.auth.backend.basic_auth \
    AIRFLOW__WEBSERVER__EXPOSE_CONFIG=True \
    AIRFLOW__WEBSERVER__WORKER_REFRESH_BATCH_SIZE=0
RUN airflow db init \
    && airflow users create -u wafp -p wafp-password -f a -l a -r Admin -e a@example.invalid
# With one round of PBKDF2, a request does not spend most of its time on the password.
RUN python -c "import sqlite3; from werkzeug.security import generate_password_hash; \
database = sqlite3.connect('/home/airflow/airflow/airflow.db'); \
password = generate_password_hash('wafp-password', 'pbkdf2:sha256:1'); \
database.execute('update ab_user set password = ?', [password]); \
database.commit()"
# The API reads the example workflows from the database.
RUN airflow dags reserialize
# This is what `airflow webserver` starts, which would load the application twice and restart it
# when the machine is busy. No scheduler runs, so no task is ever executed.
CMD ["gunicorn", "--bind=0.0.0.0:8080", "--timeout=0", "--access-logfile=-", \
     "airflow.www.app:cached_app()"]
