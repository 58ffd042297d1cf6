package shop;

class Never {
    int unused(int value) {
        return value > 0 ? value : 0;
    }
}
