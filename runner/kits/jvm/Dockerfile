ARG BASE_IMAGE
FROM ${BASE_IMAGE:-debian:trixie-slim}
# Slim images lack the folder of manual pages, without which Java does not install.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && apt-get install -y --no-install-recommends default-jdk-headless libjacoco-java \
    && rm -rf /var/lib/apt/lists
WORKDIR /kit
RUN jar --extract --file /usr/share/java/org.jacoco.agent.jar jacocoagent.jar \
    && mkdir translate \
    && cd /usr/share/java \
    && cp org.jacoco.core.jar asm.jar asm-analysis.jar asm-commons.jar asm-tree.jar /kit/translate
COPY *.java /src/
RUN javac --release 8 -cp 'jacocoagent.jar:translate/*' -d /classes /src/*.java \
    && echo 'Premain-Class: WafpSampler' > /src/manifest \
    && jar --create --file sampler.jar --manifest /src/manifest -C /classes WafpSampler.class \
    && jar --create --file translate/translate.jar -C /classes . \
    && chmod -R a+rX /kit
