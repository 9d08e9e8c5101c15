FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/forgewatch \
    && /opt/forgewatch/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim
RUN useradd --create-home forgewatch && install -d -o forgewatch -m 700 /data
COPY --from=build /opt/forgewatch /opt/forgewatch
ENV PATH=/opt/forgewatch/bin:$PATH FORGEWATCH_HOME=/data
USER forgewatch
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["forgewatch", "serve", "--host", "0.0.0.0"]
