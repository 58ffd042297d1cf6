def unused(value):
    if value:
        print(value)
