exec coverage run --branch --source=shop --data-file=/tmp/data serve.py
