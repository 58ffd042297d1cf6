import http.client
import sys
import urllib.parse

for people in ("1", "0", "many"):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(sys.argv[2]).netloc)
    connection.request("GET", "/share?people=" + people)
    connection.getresponse().read()
