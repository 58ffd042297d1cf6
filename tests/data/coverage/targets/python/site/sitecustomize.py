print("the service has its own sitecustomize", flush=True)
