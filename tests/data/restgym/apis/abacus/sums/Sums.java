package sums;

public class Sums {
    public static int start() {
        return 0;
    }

    public static int share(int people) {
        if (people < 0) {
            return 0;
        }
        return 12 / people;
    }

    public static int twice(int number) {
        return 2 * number;
    }
}
