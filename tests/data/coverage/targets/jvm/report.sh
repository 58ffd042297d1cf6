cd /usr/share/java
jars=$PWD/org.jacoco.core.jar:$PWD/asm-all.jar
cd /app
java -cp "classes:$jars" Report
