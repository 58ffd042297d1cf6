# The one receiver has no address, so no alert is sent anywhere.
route:
  receiver: text
receivers:
  - name: text
