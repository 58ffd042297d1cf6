class Greeting:
    def text(self, name):
        if name:
            return "hello"
        return "nobody"
