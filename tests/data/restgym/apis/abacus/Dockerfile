FROM python:3.11.13-slim-bookworm
# As in the JVM's kit, so that the two can share this layer.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && apt-get install -y --no-install-recommends default-jdk-headless libjacoco-java \
    && rm -rf /var/lib/apt/lists
COPY ./apis/abacus/ /api/
COPY ./infrastructure/ /infrastructure/
WORKDIR /api
# Only what is in /api/classes counts, so Serve does not.
RUN javac -d classes sums/Sums.java && javac -cp classes -d server Serve.java \
    && jar --extract --file /usr/share/java/org.jacoco.agent.jar jacocoagent.jar
CMD python3 /infrastructure/proxy.py & \
    exec java -javaagent:jacocoagent.jar=output=tcpserver,port=12345,address=* -cp classes:server Serve
