ARG BASE_IMAGE
FROM ${BASE_IMAGE:-python:3.11.13-slim-bookworm}
# As in the JVM's kit, so that the two can share this layer.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && apt-get install -y --no-install-recommends default-jdk-headless libjacoco-java \
    && rm -rf /var/lib/apt/lists
WORKDIR /app
COPY . .
RUN javac -cp /usr/share/java/org.jacoco.core.jar -d classes *.java shop/*.java \
    && jar --create --file shop.jar --main-class Serve -C classes . \
    && jar --extract --file /usr/share/java/org.jacoco.agent.jar jacocoagent.jar
ENV JAVA_TOOL_OPTIONS=-Dgreeting=kept
USER nobody
CMD ["java", "-jar", "shop.jar"]
