FROM webfuzzing/evomaster:v6.2.0
COPY run_evomaster.sh /app/
