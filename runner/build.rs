fn main() {
    // These folders are compiled into the library, and a new file in them must be noticed too.
    println!("cargo::rerun-if-changed=catalog");
    println!("cargo::rerun-if-changed=kits");
    println!("cargo::rerun-if-changed=raft");
    println!("cargo::rerun-if-changed=scaffold");
}
