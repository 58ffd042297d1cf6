exec java -javaagent:jacocoagent.jar=destfile=/tmp/data -jar shop.jar
